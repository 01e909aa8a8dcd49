// SPDX-License-Identifier: GPL-2.0
/*
 * A cpuidle driver that lends an x86 guest the idle states of a real platform.
 *
 * Polling states spin until a task wakes or the platform would give up. The
 * others halt, and then spin for their exit latency, so that a governor's wrong
 * choice costs the workload time.
 *
 * It is in C because ->enter() has to be in the __cpuidle section.
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cpu.h>
#include <linux/cpuidle.h>
#include <linux/module.h>
#include <linux/sched/idle.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/workqueue.h>
#include <asm/tsc.h>

static char *table = "power10";
module_param(table, charp, 0444);
MODULE_PARM_DESC(table, "The platform whose idle states to offer");

static char *states[CPUIDLE_STATE_MAX];
static unsigned int nr_states;
module_param_array(states, charp, &nr_states, 0444);
MODULE_PARM_DESC(states, "In place of a table: LATENCY/RESIDENCY,... in us. A first 0/0 polls");

static char *poll_timeout = "generic";
module_param(poll_timeout, charp, 0444);
MODULE_PARM_DESC(poll_timeout, "When the polling of states= ends: generic, pseries or powernv");

static unsigned int real_latency_us[CPUIDLE_STATE_MAX];
module_param_array(real_latency_us, uint, NULL, 0444);
MODULE_PARM_DESC(real_latency_us, "Each state's true exit latency (0: as advertised)");

static unsigned int reject_every;
module_param(reject_every, uint, 0644);
MODULE_PARM_DESC(reject_every, "Reject every Nth entry to a halting state (0: none)");

static unsigned int unusable;
module_param(unusable, uint, 0444);
MODULE_PARM_DESC(unusable, "A bit for each state that the driver disables, as after an erratum");

static bool rewrite_poll_flag;
module_param(rewrite_poll_flag, bool, 0444);
MODULE_PARM_DESC(rewrite_poll_flag, "Keep writing poll_time_limit while waking, to widen its races");

/* The spin has interrupts off. */
#define MAX_REAL_LATENCY_US	10000

enum poll_timeout {
	TIMEOUT_GENERIC,	/* the core's own polling state */
	TIMEOUT_PSERIES,	/* at the residency of state 1 */
	TIMEOUT_POWERNV,	/* at the next enabled residency */
};

static const char * const poll_timeouts[] = {
	[TIMEOUT_GENERIC] = "generic",
	[TIMEOUT_PSERIES] = "pseries",
	[TIMEOUT_POWERNV] = "powernv",
};

struct table {
	const char *name;
	enum poll_timeout poll_timeout;
	struct table_state {
		char name[CPUIDLE_NAME_LEN];
		unsigned int latency_us;
		unsigned int residency_us;
		bool polling;
	} states[CPUIDLE_STATE_MAX];
};

static const struct table tables[] = {
#include "idle_tables.h"
};

static struct table custom = { .name = "custom" };
static const struct table *platform;
static DEFINE_PER_CPU(unsigned int, entries);

/* No .owner: each device would pin the module, and only its exit removes them. */
static struct cpuidle_driver driver = {
	.name = KBUILD_MODNAME,
};

static __always_inline u64 tsc_after(u64 us)
{
	return rdtsc() + div_u64(us * tsc_khz, USEC_PER_MSEC);
}

/*
 * Single-threaded QEMU changes vCPU at every PAUSE. Without one a spinning vCPU
 * starves the others, and with nothing else emulation crawls.
 */
static __always_inline void relax(void)
{
	asm volatile(".rept 100; nop; .endr");
	cpu_relax();
}

static __always_inline u64 snooze_limit_us(struct cpuidle_device *dev)
{
	for (int i = 1; i < driver.state_count; i++)
		if (platform->poll_timeout == TIMEOUT_PSERIES || !dev->states_usage[i].disable)
			return driver.states[i].target_residency;

	return TICK_NSEC / NSEC_PER_USEC;
}

static int __cpuidle enter_snooze(struct cpuidle_device *dev, struct cpuidle_driver *drv,
				  int index)
{
	u64 end = tsc_after(snooze_limit_us(dev));
	bool woken, expired = false;

	raw_local_irq_enable();
	woken = current_set_polling_and_test();
	while (!woken && !expired) {
		relax();
		woken = need_resched();
		expired = rdtsc() > end;
	}
	raw_local_irq_disable();
	current_clr_polling();

	dev->poll_time_limit = !woken;
	return index;
}

static int __cpuidle enter_halt(struct cpuidle_device *dev, struct cpuidle_driver *drv, int index)
{
	unsigned int every = READ_ONCE(reject_every);
	u64 end;

	if (every && raw_cpu_inc_return(entries) % every == 0)
		return -EBUSY;

	arch_cpu_idle();

	end = tsc_after(real_latency_us[index] ?: drv->states[index].exit_latency);
	while (rewrite_poll_flag && rdtsc() < end) {
		dev->poll_time_limit = false;
		barrier();
	}
	while (rdtsc() < end)
		relax();

	return index;
}

static int __init add_state(const struct table_state *from)
{
	int index = driver.state_count++;
	struct cpuidle_state *state = &driver.states[index];

	if ((real_latency_us[index] ?: from->latency_us) > MAX_REAL_LATENCY_US) {
		pr_err("a state's real latency is at most %d us\n", MAX_REAL_LATENCY_US);
		return -EINVAL;
	}

	if (from->polling && platform->poll_timeout == TIMEOUT_GENERIC) {
		cpuidle_poll_state_init(&driver);
		return 0;
	}

	strscpy(state->name, from->name);
	strscpy(state->desc, platform->name);
	state->exit_latency = from->latency_us;
	state->target_residency = from->residency_us;
	state->flags = from->polling ? CPUIDLE_FLAG_POLLING : CPUIDLE_FLAG_NONE;
	state->enter = from->polling ? enter_snooze : enter_halt;
	return 0;
}

static const struct table * __init find_table(void)
{
	for (int i = 0; i < ARRAY_SIZE(tables); i++)
		if (!strcmp(table, tables[i].name))
			return &tables[i];

	pr_err("unknown table '%s'; there are:\n", table);
	for (int i = 0; i < ARRAY_SIZE(tables); i++)
		pr_err("  %s\n", tables[i].name);
	return NULL;
}

static bool __init parse_state(const char *text, struct table_state *state)
{
	char *copy __free(kfree) = kstrdup(text, GFP_KERNEL);
	char *residency = copy;
	char *latency = strsep(&residency, "/");

	return residency && !kstrtouint(latency, 10, &state->latency_us) &&
	       !kstrtouint(residency, 10, &state->residency_us);
}

static const struct table * __init parse_states(void)
{
	int timeout = match_string(poll_timeouts, ARRAY_SIZE(poll_timeouts), poll_timeout);

	if (timeout < 0) {
		pr_err("poll_timeout is generic, pseries or powernv, not '%s'\n", poll_timeout);
		return NULL;
	}
	custom.poll_timeout = timeout;

	for (int i = 0; i < nr_states; i++) {
		struct table_state *state = &custom.states[i];

		if (!parse_state(states[i], state)) {
			pr_err("'%s' is not LATENCY/RESIDENCY in us\n", states[i]);
			return NULL;
		}
		if (i && state->residency_us < custom.states[i - 1].residency_us) {
			pr_err("list the states from shallow to deep, by residency\n");
			return NULL;
		}

		state->polling = !i && !state->latency_us && !state->residency_us;
		if (state->polling)
			strscpy(state->name, "snooze");
		else
			snprintf(state->name, sizeof(state->name), "S%d", i);
	}

	return &custom;
}

static long do_nothing(void *unused)
{
	return 0;
}

/* RCU does not watch ->enter(). A CPU that has run a task has left it. */
static void wait_for_idle_exits(void)
{
	int cpu;

	guard(cpus_read_lock)();
	for_each_online_cpu(cpu)
		work_on_cpu(cpu, do_nothing, NULL);
}

static int __init idle_testdrv_init(void)
{
	int err;

	platform = nr_states ? parse_states() : find_table();
	if (!platform)
		return -EINVAL;

	if (!tsc_khz) {
		pr_err("needs a calibrated TSC\n");
		return -ENODEV;
	}

	for (int i = 0; i < CPUIDLE_STATE_MAX && platform->states[i].name[0]; i++) {
		err = add_state(&platform->states[i]);
		if (err)
			return err;
		if (unusable & BIT(i))
			driver.states[i].flags |= CPUIDLE_FLAG_UNUSABLE;
	}

	/* A failure on one CPU comes after others have begun to use the states. */
	err = cpuidle_register(&driver, NULL);
	if (err)
		wait_for_idle_exits();

	return err;
}

static void __exit idle_testdrv_exit(void)
{
	cpuidle_unregister(&driver);
	wait_for_idle_exits();
}

module_init(idle_testdrv_init);
module_exit(idle_testdrv_exit);

MODULE_DESCRIPTION("Test cpuidle driver with the state tables of real platforms");
MODULE_LICENSE("GPL");
