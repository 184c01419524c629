package bus

// PeerSubject is where one run of a spawner answers the others' questions.
func PeerSubject(run string) string { return "peer." + run }
