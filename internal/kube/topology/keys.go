package topology

import "cmp"

// Keys returns those of some objects.
func Keys[T interface{ Key() Key }](objects ...T) (keys []Key) {
	for _, object := range objects {
		keys = append(keys, object.Key())
	}
	return keys
}

// CompareKeys orders by namespace and name.
func CompareKeys(a, b Key) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// Services returns those that an Ingress, which may be nil, has as backends.
func (i *Ingress) Services() (services []Key) {
	if i != nil {
		for _, b := range i.Backends {
			services = append(services, Key{Namespace: i.Namespace, Name: b.Service})
		}
	}
	return services
}
