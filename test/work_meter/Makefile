# scripts/test installs this into its staged server.  For "make installcheck",
# run "make install" here first, or the tests that need it are skipped.
MODULES = work_meter failing_disk

override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# conda keeps the compiler that built the server beside it.
export PATH := $(PATH):$(bindir)
