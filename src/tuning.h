/*
 * tuning.h
 *	  Every value that was chosen by measurement, each with its reason.
 *
 * Limits that follow from PostgreSQL's own structures, and the initial sizes of
 * arrays that grow, are not tuned and stay with their code.
 */
#ifndef PREFETCH_SCAN_TUNING_H
#define PREFETCH_SCAN_TUNING_H

#endif
