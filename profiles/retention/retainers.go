package retention

import (
	"cmp"
	"slices"
	"strings"

	"github.com/workbench/workbench/profiles"
)

// Retainer is a root of a retention profile.
type Retainer struct {
	Name string
	Kind RootKind
	// RetainedBytes is the root's cumulative value, and Self the part that is in no node below it.
	RetainedBytes, Self int64
	// Site is the line that allocated the root's largest container. It is the zero Frame if no sample has it.
	Site profiles.Frame
	// Path names the nodes below the root, following the child that retains the most.
	Path []string
}

// IsProfile reports whether p is a retention profile.
func IsProfile(p *profiles.Profile) bool { return p.TypeIndex(SpaceType) >= 0 }

// ListRetainers returns the roots of a retention profile, or of a difference of two, by descending magnitude.
func ListRetainers(p *profiles.Profile, column int) []Retainer {
	// In a difference, the samples of the newer profile come first.
	templates := map[string]Retainer{}
	for _, sample := range slices.Backward(p.Samples) {
		if len(sample.Stack) > 0 {
			root := p.Frames[sample.Stack[len(sample.Stack)-1]]
			site := profiles.Frame{Function: getLabel(sample, SiteLabel), File: root.File, Line: root.Line}
			templates[root.Function] = Retainer{Name: root.Function, Kind: RootKind(getLabel(sample, KindLabel)),
				Site: site}
		}
	}
	var retainers []Retainer
	for _, node := range p.BuildCallTree(profiles.TreeOptions{Column: column}).Children() {
		if node.Total == 0 {
			continue
		}
		r := templates[node.Frame.Function]
		r.RetainedBytes, r.Self = node.Total, node.Self
		for child := findLargestChild(node); child != nil; child = findLargestChild(child) {
			r.Path = append(r.Path, child.Frame.Function)
		}
		retainers = append(retainers, r)
	}
	slices.SortStableFunc(retainers, func(a, b Retainer) int {
		return cmp.Compare(max(b.RetainedBytes, -b.RetainedBytes), max(a.RetainedBytes, -a.RetainedBytes))
	})
	return retainers
}

func getLabel(sample profiles.Sample, key string) string {
	for _, label := range sample.Labels {
		if label.Key == key {
			return label.Value
		}
	}
	return ""
}

// findLargestChild returns nil if no child has a quarter of the node's weight.
func findLargestChild(node *profiles.Node) (largestNode *profiles.Node) {
	for _, child := range node.Children() {
		if child.Weight > node.Weight/4 && (largestNode == nil || child.Weight > largestNode.Weight) {
			largestNode = child
		}
	}
	return largestNode
}

// AlignRootNames returns base with its roots renamed as they are in p, where two captures of one process may name
// the same memory differently. An unnamed global is identified by its address, since its allocation site depends on
// sampling. Shared memory is identified by that site, since its nearest owners change. Other profiles are unchanged.
func AlignRootNames(base, p *profiles.Profile) *profiles.Profile {
	if !IsProfile(base) {
		return base
	}
	getKey := func(frame profiles.Frame) (string, bool) {
		if strings.Contains(frame.Function, sharedSuffix) {
			return frame.File + frame.Location(), frame.File != ""
		}
		key, _, _ := strings.Cut(frame.Function, allocatedIn)
		return key, strings.HasPrefix(key, anonymousPrefix)
	}
	names, keys := map[string]string{}, map[string]string{}
	// Where several roots have one key, the largest is the likeliest match.
	for _, r := range slices.Backward(ListRetainers(p, p.Default)) {
		if key, ok := getKey(profiles.Frame{Function: r.Name, File: r.Site.File, Line: r.Site.Line}); ok {
			names[key], keys[r.Name] = r.Name, key
		}
	}
	alignedProfile := *base
	alignedProfile.Frames = slices.Clone(base.Frames)
	for i, frame := range alignedProfile.Frames {
		if key, ok := getKey(frame); ok && keys[frame.Function] != key {
			alignedProfile.Frames[i].Function = cmp.Or(names[key], frame.Function)
		}
	}
	return &alignedProfile
}
