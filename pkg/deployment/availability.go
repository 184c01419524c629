package deployment

import "fmt"

// Unavailable says why the server takes no calls, if it takes none.
func (s *Server) Unavailable() error {
	switch {
	case s.Removed != nil:
		return fmt.Errorf("%s was removed", s.Name)
	case s.Live == nil:
		return fmt.Errorf("%s has no live release; see slipway status %[1]s", s.Name)
	case s.Stopped:
		return fmt.Errorf("%s is stopped; run slipway start %[1]s", s.Name)
	}
	return nil
}
