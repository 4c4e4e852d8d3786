/*
 * settings.h
 *	  The extension's configuration parameters.
 */
#ifndef PREFETCH_SCAN_SETTINGS_H
#define PREFETCH_SCAN_SETTINGS_H

extern bool prefetch_scan_enabled;
extern bool prefetch_scan_explain_as_stock;
extern bool prefetch_scan_force_lookahead;
extern bool prefetch_scan_force_offload;

extern void settings_init(void);

#endif
