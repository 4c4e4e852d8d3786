# The program that replays the traces.  It links the controller without the
# server, so a call from there to anything in the backend fails the build.

SOURCE ?= ../../src
PROGRAM = replay
OBJS = replay.o congestion.o controller.o device.o offload_trial.o walk.o
PG_CPPFLAGS = -I$(SOURCE) -DUSE_ASSERT_CHECKING
PG_LIBS_INTERNAL = -L$(pkglibdir) -L$(libdir) -lpgcommon -lpgport
vpath %.c $(SOURCE)/reader

override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# The server's own libraries may have no development files here.
override LIBS = -lm

# conda keeps the compiler that built the server beside it.
export PATH := $(PATH):$(bindir)
