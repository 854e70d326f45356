// Package model tests package lifecycle against the promises, in memory.
//
// The decisions and the sample driver's backend are the real ones. The API
// server, the binder and the loops are small copies, in which each request is
// one step, so that users, crashes and other loops can come between any two.
// A loop may run at any time: whether the real watches wake it is left to the
// end-to-end tests, as are the sidecars that run one to a node.
//
// A failure prints the shortest history found. The flag -steps sets the length
// of a run, and -seed picks another one.
package model
