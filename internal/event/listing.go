package event

// Listing is the status of replica discovery. One is emitted for each change of status.
type Listing struct {
	// Source is the discovery TARGET, without credentials.
	Source string `json:"source"`
	// ReplicaCount counts its replicas. After a failure, they are those last listed.
	ReplicaCount int `json:"following"`
	// Failure is set if the query failed, and Caveat if its result is incomplete. At most one is set.
	Failure *Failure `json:"failure,omitempty"`
	Warning *Failure `json:"caveat,omitempty"`
}
