// SPDX-License-Identifier: GPL-2.0
/*
 * The entry points of one of the kernel's governors. It is compiled once for
 * each: SOURCE is the kernel's file, GOVERNOR the structure that it registers,
 * and HOOKS the one symbol that comes of it.
 */

#include "kernel.h"
#include SOURCE

static void call_enable(struct context *cpu)
{
	context = cpu;
	GOVERNOR.enable(&cpu->driver, &cpu->device);
}

static int call_select(struct context *cpu, bool *stop_tick)
{
	context = cpu;
	return GOVERNOR.select(&cpu->driver, &cpu->device, stop_tick);
}

static void call_reflect(struct context *cpu, int index)
{
	context = cpu;
	GOVERNOR.reflect(&cpu->device, index);
}

const struct {
	void (*enable)(struct context *);
	int (*select)(struct context *, bool *);
	void (*reflect)(struct context *, int);
} HOOKS = { call_enable, call_select, call_reflect };
