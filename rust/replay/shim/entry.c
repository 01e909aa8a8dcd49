// SPDX-License-Identifier: GPL-2.0
/*
 * The entry points of one of the kernel's governors. It is compiled once for
 * each, with NAME set to its name and SOURCE to the kernel's file.
 */

#include "kernel.h"
#include SOURCE

#define PASTE(a, b, c)	a##b##c
#define JOIN(a, b, c)	PASTE(a, b, c)
#define GOVERNOR	JOIN(, NAME, _governor)

void JOIN(baseline_, NAME, _enable)(struct context *cpu)
{
	context = cpu;
	GOVERNOR.enable(&cpu->driver, &cpu->device);
}

int JOIN(baseline_, NAME, _select)(struct context *cpu, bool *stop_tick)
{
	context = cpu;
	return GOVERNOR.select(&cpu->driver, &cpu->device, stop_tick);
}

void JOIN(baseline_, NAME, _reflect)(struct context *cpu, int index)
{
	context = cpu;
	GOVERNOR.reflect(&cpu->device, index);
}
