package checklist

import "github.com/workbench/workbench/internal/history"

var idempotentRetries = itemDefinition{
	ID: "idempotent-retries", Group: "Load", Question: "Is a retried or redelivered request harmless?",
	Why: "Timeouts, restarts and queues all repeat requests, most of all during an incident.",
	Advice: "Use one of the usual designs: a request id, a version check, a state machine, a dedupe table, a one-time token, " +
		"absolute values in place of increments, a fingerprint of the content, a lock, or an idempotent consumer.",
	measure: func(*history.Snapshot, *State) measurement {
		return measurement{status: Manual, detail: "This needs a code review"}
	},
}
