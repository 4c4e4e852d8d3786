# all, install, installcheck, clean: PGXS, for the server that PG_CONFIG names.
# The other targets find or fetch a server themselves and install nothing into
# it.  docs/development.md describes them and their variables.

SCRIPTED_GOALS = test demo bench core-suites lint format dist deb

ifneq (,$(filter-out $(SCRIPTED_GOALS),$(or $(MAKECMDGOALS),all)))

EXTENSION = prefetch_scan
MODULE_big = prefetch_scan
PGFILEDESC = "prefetch_scan - index scans that look ahead"
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c)))
DATA = $(wildcard sql/prefetch_scan--*.sql)
PG_CPPFLAGS = -Isrc

REGRESS = $(sort $(basename $(notdir $(wildcard test/sql/*.sql))))
REGRESS_OPTS = --inputdir=test --load-extension=prefetch_scan
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = --inputdir=test --load-extension=prefetch_scan
TAP_TESTS = 1
PROVE_TESTS = test/tap/*.pl

PG_CONFIG ?= pg_config
SERVER_VERSION := $(shell $(PG_CONFIG) --version)
ifeq (,$(filter 17% 18% 19%,$(word 2,$(SERVER_VERSION))))
$(error prefetch_scan needs PostgreSQL 17, 18 or 19, but $(PG_CONFIG) \
	$(if $(SERVER_VERSION),belongs to $(SERVER_VERSION),did not run). \
	Name another with "make PG_CONFIG=/path/to/pg_config")
endif

# JIT has nothing to inline from this library, and bitcode would need clang.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

PG_PROVE_FLAGS += -I test/lib

# conda keeps the compiler that built the server beside it.
export PATH := $(PATH):$(bindir)

OWN_HEADERS = $(sort $(wildcard src/*.h src/*/*.h))
$(OBJS): $(OWN_HEADERS)

# A parallel worker tells by this whether it runs the same code as its leader.
src/loading/same_build.o: $(OBJS:.o=.c)
src/loading/same_build.o: override CPPFLAGS += \
	-DSOURCE_CHECKSUM=$(firstword $(shell cat $(OBJS:.o=.c) $(OWN_HEADERS) | cksum))

# A running server may load the files at any moment.
override INSTALL := $(SHELL) $(srcdir)/scripts/install-by-rename $(INSTALL)

endif

.PHONY: $(SCRIPTED_GOALS)

test demo core-suites lint format dist deb:
	@scripts/$@

bench:
	@scripts/with-stage bench/run $(BENCH_ARGS)
