package parts

import "sync"

// Memo holds a value per name, such as what the last plan left. The zero value
// is empty, and safe for concurrent use.
type Memo[T any] struct {
	mu     sync.Mutex
	values map[string]T
}

// Get gives the value for a name, if there is one.
func (m *Memo[T]) Get(name string) (T, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, found := m.values[name]
	return value, found
}

// Set stores the value for a name.
func (m *Memo[T]) Set(name string, value T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[string]T{}
	}
	m.values[name] = value
}

// Forget drops the values for names.
func (m *Memo[T]) Forget(names ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range names {
		delete(m.values, name)
	}
}
