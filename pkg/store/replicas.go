package store

import "context"

// LostReplicas counts the NATS servers that should hold the store, but are down, cut off or behind. It asks about one
// bucket, since the same servers hold them all, and this one is too quiet for a sound replica to lag.
func (s *Store) LostReplicas(ctx context.Context) (int, error) {
	stream, err := s.Meta.raw.stream(ctx)
	if err != nil {
		return 0, err
	}
	info := stream.CachedInfo()
	lost := info.Config.Replicas - 1 // the leader has answered
	if info.Cluster != nil {
		for _, replica := range info.Cluster.Replicas {
			if replica.Current && !replica.Offline {
				lost--
			}
		}
	}
	return max(lost, 0), nil
}
