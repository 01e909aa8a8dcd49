# SPDX-License-Identifier: GPL-2.0

# The kernel of `make series` has rmenu in it, and may export nothing for another governor.
ifneq ($(CONFIG_CPU_IDLE_GOV_RMENU),y)

# `make clean` reads no configuration, and needs no fit kernel.
ifdef CONFIG_CC_VERSION_TEXT
unfit := $(shell $(src)/scripts/check-kdir $(objtree) $(RESCUE))
$(if $(unfit),$(error $(unfit)))

# The rescue needs patches 8 and 9. It is left out if the kernel lacks them, or with RESCUE=0.
has_rescue := $(shell grep -cw tick_nohz_limit_sleep_length $(objtree)/Module.symvers)
ifeq ($(or $(RESCUE),$(has_rescue)),0)
subdir-rustflags-y += --cfg NO_RESCUE
endif
endif

obj-m += rmenu.o samples/
rmenu-y := rust/module/rmenu.o rust/module/rmenu_trace.o

endif

obj-m += scripts/selftests/test_modules/

# define_trace.h includes rmenu_trace.h again, by name.
ccflags-y += -I$(src)/rust/module
