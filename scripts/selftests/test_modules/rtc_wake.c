// SPDX-License-Identifier: GPL-2.0
/*
 * Lets the RTC's own interrupt end suspend to idle, for the torture test.
 *
 * rtc-cmos relies on an ACPI event for that, and QEMU only raises it when it
 * has stopped the whole machine. Boot with hpet=disable, or the HPET stands in
 * for the RTC and interrupts many times a second.
 */

#include <linux/interrupt.h>
#include <linux/mc146818rtc.h>
#include <linux/module.h>

static int __init rtc_wake_init(void)
{
	return enable_irq_wake(RTC_IRQ);
}

static void __exit rtc_wake_exit(void)
{
	disable_irq_wake(RTC_IRQ);
}

module_init(rtc_wake_init);
module_exit(rtc_wake_exit);

MODULE_DESCRIPTION("Make the RTC interrupt a wake-up source in QEMU");
MODULE_LICENSE("GPL");
