// SPDX-License-Identifier: GPL-2.0
/* Only C can define a tracepoint. tracepoint.rs calls it through this. */

#define CREATE_TRACE_POINTS
#include "rmenu_trace.h"

void rmenu_trace_select(u64 predicted_ns, s64 timer_ns, u8 state, bool stop_tick, u8 reason)
{
	trace_rmenu_select(predicted_ns, timer_ns, state, stop_tick, reason);
}
