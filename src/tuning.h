/*
 * tuning.h
 *	  Every value that was chosen by measurement, each with its reason.
 *
 * Limits that follow from PostgreSQL's own structures, and the initial sizes of
 * arrays that grow, are not tuned and stay with their code.
 */
#ifndef PREFETCH_SCAN_TUNING_H
#define PREFETCH_SCAN_TUNING_H

/* The reader: telling a device from the kernel's cache. */

/*
 * Copying a page from the kernel's cache takes a few microseconds, and no
 * device answers in less than this.
 */
#define QUICK_READ_US 25

/*
 * Local SSDs answer well within this time; disks and network volumes do not.
 * Once a scan has waited as long, setting look-ahead up is a small part of it.
 */
#define SLOW_READ_US 500

/* What a hint for a cached block wastes: a system call, or a search of a page. */
#define HINT_COST_US 2

/* Observations to judge by, so that one or two outliers decide nothing. */
#define SAMPLE_SIZE 5

/*
 * Misses after which a verdict of "no use" is checked again.  A check costs
 * about as much as a miss that the kernel's cache answers, hence 3% at most.
 */
#define CHECK_INTERVAL 32

/* The reader: how far ahead. */

/* Blocks that may be read early before any has been used. */
#define FREE_BLOCKS 4

/*
 * Look-ahead lives on what so many recent misses have saved, which bridges a
 * cached stretch as long as a usual queue of reads, and no longer.
 */
#define PATIENCE_MISSES 16

/* Requests that a reader holds: enough for a depth of 256 with 128 kB reads. */
#define MAX_PENDING_BLOCKS 4096

/* Past the CPU's second-level cache, the LRU is no faster than the buffer table. */
#define LRU_MAX_BYTES (512 * 1024)

/* The reader: walks up through a relation. */

/* Blocks that Linux's default read-ahead keeps in flight: twice 128 kB. */
#define KERNEL_READAHEAD 32

/*
 * A walk needs at least one block in so many.  Reading the gaps too then costs
 * a device less than separate requests would.
 */
#define WALK_MAX_STRIDE 4

/*
 * A walk of more blocks than this is taken to go on.  A shorter one is over
 * before a large read-ahead window has opened, which takes the kernel up to
 * KERNEL_RAMP_WAITS reads, one after the other.
 */
#define LONG_WALK 64
#define KERNEL_RAMP_WAITS 8

/* The reader: a device that can go no faster. */

/* Reads that are measured together: enough to even out a lost time slice. */
#define ROUND_READS 256

/*
 * Reads queue if they take this many times the idle latency.  Up to twice is
 * usual for a device that still gains from more depth.
 */
#define QUEUEING_FACTOR 3

/* Two rounds at one quota differ by less than this. */
#define RATE_TOLERANCE_PERCENT 10

/* A verdict on queueing is checked after so many rounds at most: 3% of the time. */
#define MAX_ROUNDS_UNCHECKED 32

/* The reader: help from the I/O workers. */

/* Misses that are timed together: about a millisecond, and several batches. */
#define OFFLOAD_EPOCH 256

/* The share of their time that scans may lose to trials of that help. */
#define OFFLOAD_LOSS_PERCENT 1

/* Index scans. */

/* Entries after which a cached scan repays the 4 us of setting its queue up. */
#define LONG_SCAN 256

/*
 * Entries that pass in the time of a few memory accesses.  The CPU is told of a
 * row this far ahead, so a shorter run of entries gains nothing from the queue.
 */
#define PIPELINE_ENTRIES 14

/* Entries queued at a time: few enough to stay in the first-level cache. */
#define BATCH_ENTRIES 64

/* Entries that can be queued in the time of the quickest read from a device. */
#define ENTRIES_PER_MISS 2048

/* Coming rows, and their keys. */

/*
 * Rows that are looked at early, and matches that one key has read ahead.  That
 * fills any usual depth when most of them share a page or are cached.
 */
#define MAX_KEYS_AHEAD 1024

/*
 * Pages that may be read on a guess before any has been needed: what a table
 * and its index have in flight at the default depth, and half as many again.
 */
#define GUESSED_PAGES_AT_START 48

/* Tables, or indexes, that one forecast keeps busy at once: a usual chain of joins. */
#define MAX_RELATIONS_AT_FULL_DEPTH 3

/* Wrong guesses may add one read to every so many that a statement needs. */
#define WASTE_DIVISOR 4

/*
 * One in so many shared buffers may hold a page that waits for its row.  Then
 * several parallel workers' pages all outlast one round of the clock sweep.
 */
#define CACHE_SHARE_DIVISOR 16

/* Probing that saves nothing takes this share of the time at most: 3%. */
#define TIME_AT_RISK_DIVISOR 32

/*
 * Rows by which a page's use may lag behind its row, where rows are passed on
 * in batches: PL/pgSQL fetches 50 at a time, and an incremental sort takes 32.
 */
#define BATCH_LAG_ROWS 64

/* Asking for the CPU time costs about as much as filtering a few rows. */
#define ROWS_PER_TIMING 64

/*
 * A TOAST table with fewer pages than this share of its table's serves about one
 * row in a hundred or less, and watching the others costs more than it saves.
 */
#define MIN_TOAST_DIVISOR 8

/* Bitmap scans. */

/*
 * One in so many of a stream's unfinished reads is taken to be over as far as
 * the device is concerned.  An I/O worker, and then the backend, still has to
 * wake up for it, which adds about that share to a network volume's latency.
 */
#define WORKER_HANDOFF_DIVISOR 8

/*
 * A process of a parallel scan takes the pages that it gets through in so many
 * times the device's latency.  One would keep its pace; more lets that rise.
 */
#define SHARE_LATENCIES 8

/* GiST and HNSW searches. */

/* Comparing two items of a GiST queue's copy, with the cache misses and the copying. */
#define QUEUE_COMPARISON_NS 50

/* Forecasts may take this share of the time that their reads have saved. */
#define SAVED_TIME_DIVISOR 8

/*
 * Work that may save nothing may take this share of the time that was spent
 * waiting without it.  The search's own CPU time brings the loss below 5%.
 */
#define WAITED_TIME_DIVISOR 20

/* Writes. */

/*
 * Foreign keys are checked when a statement ends, so no miss warns of their
 * reads.  Opening their tables to look costs about 3% of writing so many rows.
 */
#define ROWS_BEFORE_TRIAL 64

/* Partitions. */

/*
 * Watching a cached child costs about 2% of its scan.  One in so many makes that
 * too little to measure, and finds a cold stretch within a few children.
 */
#define CHILDREN_PER_CHECK 8

#endif
