EXTENSION = prefetch_scan
MODULE_big = prefetch_scan
PGFILEDESC = "prefetch_scan - index scans that look ahead"
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c)))
DATA = $(wildcard sql/prefetch_scan--*.sql)
PG_CPPFLAGS = -Isrc

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): $(wildcard src/*.h src/*/*.h)
