/* SPDX-License-Identifier: GPL-2.0 */
/*
 * As much of the kernel as its idle governors use, so that they compile
 * unchanged in user space. The <linux/...> headers that they name are empty.
 */

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef int64_t s64, ktime_t;
typedef uint64_t u64;
typedef uint32_t u32;

#define S64_MAX		INT64_MAX
#define U64_MAX		UINT64_MAX
#define KTIME_MAX	INT64_MAX
#define NSEC_PER_USEC	1000L

#define likely(x)	__builtin_expect(!!(x), 1)
#define unlikely(x)	__builtin_expect(!!(x), 0)
#define min(a, b)	({ __auto_type a_ = (a); __auto_type b_ = (b); a_ < b_ ? a_ : b_; })
#define do_div(n, by)	((n) /= (u32)(by))
#define div_u64(n, by)	((u64)(n) / (u32)(by))
#define div64_u64(n, by) ((u64)(n) / (u64)(by))
#define ktime_to_us(ns)	((s64)(ns) / NSEC_PER_USEC)

#define CPUIDLE_STATE_MAX	10
#define CPUIDLE_FLAG_POLLING	1

struct cpuidle_state {
	s64 exit_latency_ns, target_residency_ns;
	unsigned int flags;
};

struct cpuidle_driver {
	struct cpuidle_state states[CPUIDLE_STATE_MAX];
	int state_count;
};

struct cpuidle_device {
	u64 last_residency_ns, poll_limit_ns;
	struct { u64 disable; } states_usage[CPUIDLE_STATE_MAX];
	unsigned int cpu;
	int last_state_idx;
	bool poll_time_limit;
};

struct cpuidle_governor {
	const char *name;
	unsigned int rating;
	int (*enable)(struct cpuidle_driver *, struct cpuidle_device *);
	int (*select)(struct cpuidle_driver *, struct cpuidle_device *, bool *);
	void (*reflect)(struct cpuidle_device *, int);
};

/* One simulated CPU. bindings.rs declares the same layout. */
struct context {
	struct cpuidle_driver driver;
	struct cpuidle_device device;
	s64 tick_ns, latency_limit_ns, timer_ns, next_event_ns;
	u32 queries;
	bool tick_stopped, got_tick;
	u64 per_cpu[40];
};

_Static_assert(sizeof(struct context) == 720, "change bindings.rs to match");

static __thread struct context *context;

#define TICK_NSEC				(context->tick_ns)
#define cpuidle_governor_latency_req(cpu)	(context->latency_limit_ns)
#define tick_nohz_tick_stopped()		(context->tick_stopped)
#define tick_nohz_idle_got_tick()		(context->got_tick)
#define tick_nohz_get_sleep_length(next) \
	(context->queries++, *(next) = context->next_event_ns, context->timer_ns)

/* A trace does not say which tasks wait for I/O. Only Linux 6.1's menu asks. */
#define nr_iowait_cpu(cpu)			0

#define DEFINE_PER_CPU(type, name) \
	type name; _Static_assert(sizeof(type) <= sizeof(context->per_cpu), "per_cpu is too small")
#define this_cpu_ptr(pointer)		((typeof(pointer))context->per_cpu)
#define per_cpu_ptr(pointer, cpu)	this_cpu_ptr(pointer)
#define per_cpu(name, cpu)		(*this_cpu_ptr(&name))

/* entry.c names the governor's structure itself. */
#define __init				__attribute__((unused))
#define postcore_initcall(function)
#define cpuidle_register_governor(governor) 0
#define tick_nohz_enabled		true
#define kvm_para_available()		true

/* haltpoll keeps the defaults of its parameters, and traces nothing. */
#define __read_mostly
#define module_param(name, type, mode)
#define trace_guest_halt_poll_ns_grow(new, old)
#define trace_guest_halt_poll_ns_shrink(new, old)
