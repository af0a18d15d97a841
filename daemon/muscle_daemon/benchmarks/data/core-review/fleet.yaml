language: go
files:
  go.mod: |
    module fleet

    go 1.22
  registry.go: |
    package fleet

    import "sync"

    type Registry struct {
    	mu     sync.Mutex
    	trucks map[string]*Truck
    }

    // Find returns nil for a plate that is not registered.
    func (r *Registry) Find(plate string) *Truck {
    	r.mu.Lock()
    	defer r.mu.Unlock()
    	return r.trucks[plate]
    }

    func CountByDepot(trucks []*Truck) map[string]int {
    	counts := map[string]int{}
    	for _, truck := range trucks {
    		counts[truck.Depot]++
    	}
    	return counts
    }
  truck.go: |
    package fleet

    import "strings"

    type Truck struct {
    	Plate string
    	Depot string
    	Load  int
    }

    func canonicalPlate(plate string) string {
    	return strings.ToUpper(strings.ReplaceAll(plate, " ", ""))
    }
  tolls.go: |
    package fleet

    func IsOurs(r *Registry, seen string) bool {
    	return r.Find(canonicalPlate(seen)) != nil
    }
  gate.go: |
    package fleet

    func MayEnter(r *Registry, scanned string, depot string) bool {
    	truck := r.Find(canonicalPlate(scanned))
    	return truck != nil && truck.Depot == depot
    }
  fines.go: |
    package fleet

    func Liable(r *Registry, quoted string) bool {
    	return r.Find(canonicalPlate(quoted)) != nil
    }
  loading.go: |
    package fleet

    func LoadOf(r *Registry, plate string) int {
    	truck := r.Find(canonicalPlate(plate))
    	if truck == nil {
    		return 0
    	}
    	return truck.Load
    }
  shifts.go: |
    package fleet

    import "time"

    type Shift struct{ Start, End time.Time }

    func Overlap(a, b Shift) bool {
    	return a.Start.Before(b.End) && b.Start.Before(a.End)
    }

    func Label(s Shift) string {
    	return s.Start.Format("2006-01-02")
    }
  tracker.go: |
    package fleet

    import (
    	"io"
    	"net/http"
    )

    func Position(client *http.Client, address string) ([]byte, error) {
    	resp, err := client.Get(address)
    	if err != nil {
    		return nil, err
    	}
    	defer resp.Body.Close()
    	return io.ReadAll(resp.Body)
    }
history:
  - subject: Fix tolls for plates that are read with spaces
    file: tolls.go
    before: r.Find(seen)
    after: r.Find(canonicalPlate(seen))
  - subject: Fix the gate refusing plates in lower case
    file: gate.go
    before: r.Find(scanned)
    after: r.Find(canonicalPlate(scanned))
bugs:
  - kind: analyzer
    what: A nil map is written to
    file: registry.go
    clean: "counts := map[string]int{}\n\tfor _, truck := range trucks {\n\t\tcounts[truck.Depot]++"
    planted: "var counts map[string]int\n\tfor _, truck := range trucks {\n\t\tcounts[truck.Depot]++"
  - kind: analyzer
    what: The response's body is never closed
    file: tracker.go
    clean: "client.Get(address)\n\tif err != nil {\n\t\treturn nil, err\n\t}\n\tdefer resp.Body.Close()\n\treturn io"
    planted: "client.Get(address)\n\tif err != nil {\n\t\treturn nil, err\n\t}\n\treturn io"
  - kind: recurring
    what: A plate is looked up as it was typed, as was fixed twice
    file: fines.go
    clean: r.Find(canonicalPlate(quoted))
    planted: r.Find(quoted)
  - kind: semantic
    what: Shifts that lie apart count as overlapping
    file: shifts.go
    clean: "(b.End) && b"
    planted: "(b.End) || b"
  - kind: cross-file
    what: Find returns nil for an unknown plate, and its result is used untested
    file: loading.go
    clean: "\tif truck == nil {\n\t\treturn 0\n\t}\n\treturn truck.Load"
    planted: "\treturn truck.Load"
