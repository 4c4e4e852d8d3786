# Built and installed into a staged server by scripts/core-suites.
MODULES = stock_explain

override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
