// Package engine computes the state transitions of one run of a dag.
//
// A [Run] is a state machine. Each event is a method that receives the current time, and [Run.TakeEffects]
// returns the effects of the events since its last call. The package does no I/O and reads no clock. Only a
// [Plan], which all runs of a dag version share, is safe for concurrent use. An event costs the out-degree
// of the tasks that it ends; only restoring, stopping and editing a run, and repeating a group, are linear in
// its size.
//
// The caller creates a run with [New] or [NewPartialRun], or loads one with [Restore], and repeats these
// steps until Status.Done:
//
// Call [Run.TakeEffects], and commit Changed, Ended and Status in one transaction.
//
// Queue each key in Ready. When its pool and other limits allow, call [Run.Start] and commit the next
// effects. Only then execute the attempt, and pass its outcome to [Run.Report].
//
// Answer each entry of Expand with [Run.ReportExpansion], terminate and report each attempt in Stop, and
// call [Run.Wake] for each entry of Timers.
//
// Several events may share one TakeEffects call, and several calls one commit, provided that no attempt
// executes before the commit that records its start. Ready keys, expansions and timers never need to be
// cancelled: stale ones are ignored.
//
// A run restored from the records of any commit behaves exactly as the original.
package engine
