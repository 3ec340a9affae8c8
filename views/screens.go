package views

import (
	"github.com/workbench/workbench/views/checklist"
	"github.com/workbench/workbench/views/endpoints"
	"github.com/workbench/workbench/views/flame"
	"github.com/workbench/workbench/views/fleet"
	"github.com/workbench/workbench/views/goroutines"
	"github.com/workbench/workbench/views/memory"
	"github.com/workbench/workbench/views/overview"
	"github.com/workbench/workbench/views/pools"
	"github.com/workbench/workbench/views/scheduler"
	"github.com/workbench/workbench/views/tune"
)

// newTabs lists the tabs in order, each with the key that opens it.
func newTabs() []tab {
	return []tab{
		{"1", overview.New()},
		{"2", scheduler.New()},
		{"3", goroutines.New()},
		{"4", pools.New()},
		{"5", memory.New()},
		{"6", flame.New()},
		{"7", checklist.New()},
		{"8", tune.New()},
		{"9", fleet.New()},
		{"0", endpoints.New()},
	}
}
