package survey

import "context"

// In takes a survey of another namespace, with the same flags and the same way into AWS.
func (s *Survey) In(ctx context.Context, namespace string) (*Survey, error) {
	other := *s.by
	other.Namespace = namespace
	return other.Take(ctx)
}
