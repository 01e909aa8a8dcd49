// SPDX-License-Identifier: GPL-2.0
/*
 * "meter", a governor that hands every call to another one, and counts the
 * instructions that it takes. Under QEMU's -icount, the TSC counts instructions.
 *
 * For test guests only: nothing keeps the other governor's module loaded.
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cpuidle.h>
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/stringify.h>
#include <asm/tsc.h>

static char *governor = "menu";
module_param(governor, charp, 0444);
MODULE_PARM_DESC(governor, "The governor to measure");

static unsigned int cpu = 1;
module_param(cpu, uint, 0444);
MODULE_PARM_DESC(cpu, "The CPU whose calls count");

/*
 * All vCPUs share the clock, so a longer call is one in which QEMU ran another.
 * A select in which rmenu plans must stay under this, or its cost would be hidden.
 */
#define MAX_INSTRUCTIONS	10000
#define YARDSTICK_NOPS		1000

typedef typeof_member(struct cpuidle_governor, select) select_hook;
typedef typeof_member(struct cpuidle_governor, reflect) reflect_hook;

struct tally {
	u64 calls;
	u64 instructions;
	u64 dropped;
	u64 overhead_cycles;
};

static struct cpuidle_governor *measured;
static struct tally selects, reflects;
static u64 cycles_per_instruction;
static struct dentry *report_file;

static noinline u64 time_select(select_hook hook, struct cpuidle_driver *drv,
				struct cpuidle_device *dev, bool *stop_tick, int *index)
{
	u64 start = rdtsc();

	*index = hook(drv, dev, stop_tick);
	return rdtsc() - start;
}

static noinline u64 time_reflect(reflect_hook hook, struct cpuidle_device *dev, int index)
{
	guard(irqsave)();
	u64 start = rdtsc();

	hook(dev, index);
	return rdtsc() - start;
}

static void count(struct tally *tally, struct cpuidle_device *dev, u64 cycles)
{
	u64 instructions = div64_u64(cycles - tally->overhead_cycles, cycles_per_instruction);

	if (dev->cpu != cpu)
		return;

	if (instructions > MAX_INSTRUCTIONS) {
		tally->dropped++;
	} else {
		tally->calls++;
		tally->instructions += instructions;
	}
}

static int meter_enable(struct cpuidle_driver *drv, struct cpuidle_device *dev)
{
	return measured->enable(drv, dev);
}

static int meter_select(struct cpuidle_driver *drv, struct cpuidle_device *dev, bool *stop_tick)
{
	int index;

	count(&selects, dev, time_select(measured->select, drv, dev, stop_tick, &index));
	return index;
}

static void meter_reflect(struct cpuidle_device *dev, int index)
{
	count(&reflects, dev, time_reflect(measured->reflect, dev, index));
}

static struct cpuidle_governor meter = {
	.name = "meter",
	.enable = meter_enable,
	.select = meter_select,
	.reflect = meter_reflect,
};

static int empty_select(struct cpuidle_driver *drv, struct cpuidle_device *dev, bool *stop_tick)
{
	return 0;
}

static void empty_reflect(struct cpuidle_device *dev, int index)
{
}

static void yardstick_reflect(struct cpuidle_device *dev, int index)
{
	asm volatile(".rept " __stringify(YARDSTICK_NOPS) "; nop; .endr");
}

/* Times hooks of known length. The least of a few tries is one that nothing cut into. */
static int __init calibrate(void)
{
	u64 select = U64_MAX, reflect = U64_MAX, yardstick = U64_MAX;
	int index;

	for (int i = 0; i < 8; i++) {
		select = min(select, time_select(empty_select, NULL, NULL, NULL, &index));
		reflect = min(reflect, time_reflect(empty_reflect, NULL, 0));
		yardstick = min(yardstick, time_reflect(yardstick_reflect, NULL, 0));
	}

	selects.overhead_cycles = select;
	reflects.overhead_cycles = reflect;
	cycles_per_instruction = (yardstick - reflect) / YARDSTICK_NOPS;
	if (!cycles_per_instruction || (yardstick - reflect) % YARDSTICK_NOPS) {
		pr_err("the TSC does not count instructions: run QEMU with -icount\n");
		return -ENODEV;
	}
	return 0;
}

/* The list's head is not exported, but it follows the governor that registered last. */
static struct cpuidle_governor * __init find_governor(const char *name)
{
	struct cpuidle_governor *each, *found = NULL;

	cpuidle_pause_and_lock();
	list_for_each_entry(each, meter.governor_list.next, governor_list)
		if (each != &meter && !strcmp(each->name, name))
			found = each;
	cpuidle_resume_and_unlock();
	return found;
}

static void show_tally(struct seq_file *file, const struct tally *tally)
{
	seq_printf(file, "{\"calls\":%llu,\"instructions\":%llu,\"dropped\":%llu}",
		   tally->calls, tally->instructions, tally->dropped);
}

static int report_show(struct seq_file *file, void *unused)
{
	seq_puts(file, "{\"select\":");
	show_tally(file, &selects);
	seq_puts(file, ",\"reflect\":");
	show_tally(file, &reflects);
	seq_puts(file, "}\n");
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(report);

static int __init meter_init(void)
{
	int err = calibrate() ?: cpuidle_register_governor(&meter);

	if (err)
		return err;

	measured = find_governor(governor);
	if (!measured) {
		pr_err("there is no governor '%s'\n", governor);
		cpuidle_unregister_governor(&meter);
		return -ENOENT;
	}

	report_file = debugfs_create_file("meter", 0444, NULL, NULL, &report_fops);
	return 0;
}

static void __exit meter_exit(void)
{
	debugfs_remove(report_file);
	cpuidle_unregister_governor(&meter);
}

module_init(meter_init);
module_exit(meter_exit);

MODULE_DESCRIPTION("Counts the instructions of a cpuidle governor under QEMU's -icount");
MODULE_LICENSE("GPL");
