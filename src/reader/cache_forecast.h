/*
 * cache_forecast.h
 *	  Guesses, before any of its blocks is read, whether a relation is cached.
 */
#ifndef PREFETCH_SCAN_CACHE_FORECAST_H
#define PREFETCH_SCAN_CACHE_FORECAST_H

#include "utils/relcache.h"

#include "reader/device.h"

extern bool cache_forecast_is_cold(Relation relation, const Device *device);

#endif
