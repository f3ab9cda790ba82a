package ec2

import "time"

// Usage counts the network interfaces that hold on to a resource.
type Usage struct {
	users int
	until time.Time
}

func (u *Usage) usage() *Usage { return u }

// InUse reports whether an interface has the resource, or has not yet let it go.
func (u *Usage) InUse(now time.Time) bool { return u.users > 0 || now.Before(u.until) }

// Exchange records that one user holds the resources in taken, and gives up
// those in released at the given time.
func Exchange[T interface{ usage() *Usage }](released, taken []T, at time.Time) {
	for _, resource := range released {
		u := resource.usage()
		if u.users--; at.After(u.until) {
			u.until = at
		}
	}
	for _, resource := range taken {
		resource.usage().users++
	}
}
