package survey

// MayMissClasses reports whether the user may not list IngressClasses, so that it is not known whose one is.
func (s *Survey) MayMissClasses() bool { return s.hidden[classes] }
