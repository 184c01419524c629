package main

// serverPagePermissions is the part of the table for a server's pages.
func serverPagePermissions() map[string]permission { return nil }
