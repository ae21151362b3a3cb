// Package e2e tests the peer command from outside, as real processes on the
// hosts of a lab. Its tests check what happens; its benchmarks say how soon.
package e2e
