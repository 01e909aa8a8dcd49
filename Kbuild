# SPDX-License-Identifier: GPL-2.0

# `make clean` reads no configuration, and needs no fit kernel.
ifdef CONFIG_CC_VERSION_TEXT
unfit := $(shell $(src)/scripts/check-kdir $(objtree))
$(if $(unfit),$(error $(unfit)))
endif

obj-m += samples/
