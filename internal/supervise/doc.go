// Package supervise runs a command so that it never outlives a hold.
//
// The calling process starts a copy of its own program, the guardian, which
// starts the command. Both own the hold, so the peer frees it only when one of
// them says so or both are gone. Both adopt the command's orphans, so either can
// find and kill the whole tree alone. The guardian does the work; the supervisor
// passes signals to it, and takes over if it dies or is late.
//
// docs/processes.md describes the behaviour that users see.
package supervise
