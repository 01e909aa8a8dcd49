/* SPDX-License-Identifier: GPL-2.0 */

#undef TRACE_SYSTEM
#define TRACE_SYSTEM rmenu

#if !defined(RMENU_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RMENU_TRACE_H

#include <linux/tracepoint.h>

void rmenu_trace_select(u64 predicted_ns, s64 timer_ns, u8 state, bool stop_tick, u8 reason);

/* timer_ns is -1 if the timer went unasked. The reasons are policy::Reason's. */
TRACE_EVENT(rmenu_select,
	TP_PROTO(u64 predicted_ns, s64 timer_ns, u8 state, bool stop_tick, u8 reason),
	TP_ARGS(predicted_ns, timer_ns, state, stop_tick, reason),

	TP_STRUCT__entry(
		__field(u64, predicted_ns)
		__field(s64, timer_ns)
		__field(u8, state)
		__field(u8, stop_tick)
		__field(u8, reason)
	),

	TP_fast_assign(
		__entry->predicted_ns = predicted_ns;
		__entry->timer_ns = timer_ns;
		__entry->state = state;
		__entry->stop_tick = stop_tick;
		__entry->reason = reason;
	),

	TP_printk("predicted_ns=%llu timer_ns=%lld state=%u stop_tick=%u reason=%s",
		  __entry->predicted_ns, __entry->timer_ns, __entry->state, __entry->stop_tick,
		  __print_symbolic(__entry->reason,
				   { 0, "forecast" },
				   { 1, "timer" },
				   { 2, "latency_limit" },
				   { 3, "tick_near" },
				   { 4, "tick_stopped" },
				   { 5, "overdue" },
				   { 6, "polling_bias" },
				   { 7, "io_boost" },
				   { 8, "latency_multiplier" },
				   { 9, "rejected" },
				   { 10, "repeat" },
				   { 11, "latency_budget" }))
);

#endif /* RMENU_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE rmenu_trace
#include <trace/define_trace.h>
