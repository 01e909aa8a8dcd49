# SPDX-License-Identifier: GPL-2.0

# `make clean` reads no configuration, and needs no fit kernel.
ifdef CONFIG_CC_VERSION_TEXT
unfit := $(shell $(src)/scripts/check-kdir $(objtree))
$(if $(unfit),$(error $(unfit)))
endif

obj-m += rmenu.o samples/
rmenu-y := rust/rmenu.o rust/cpuidle/rmenu_trace.o

# Test modules, which only the guests get: their builds set RMENU_GUEST=m.
obj-$(RMENU_GUEST) += scripts/bench/ scripts/torture/

# define_trace.h includes rmenu_trace.h again, by name.
ccflags-y += -I$(src)/rust/cpuidle
