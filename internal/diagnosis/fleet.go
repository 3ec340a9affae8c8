package diagnosis

import "slices"

// MergeAcrossFleet merges the ranked findings of several targets. A causal chain that replicas share is listed once,
// and one that is specific to a replica precedes an equally severe one that all have.
func MergeAcrossFleet(perTarget [][]Finding) []Finding {
	var chains [][]Finding
	for _, findings := range perTarget {
		for len(findings) > 0 {
			end := 1
			for end < len(findings) && findings[end].CausedBy != "" {
				end++
			}
			chains, findings = mergeChain(chains, findings[:end]), findings[end:]
		}
	}
	slices.SortStableFunc(chains, func(a, b []Finding) int {
		if a[0].Severity == b[0].Severity {
			return len(a[0].OtherTargets) - len(b[0].OtherTargets)
		}
		return compareImportance(a[0], b[0])
	})
	return slices.Concat(chains...)
}

// isSharedWith reports whether f and a finding of another replica are the same fault.
func (f Finding) isSharedWith(other Finding) bool {
	// A replica that has not been profiled yet has the symptom without the culprit.
	isUnprofiled := f.Culprit.Function == "" || other.Culprit.Function == ""
	isAlike := f.Culprit.Function == other.Culprit.Function || isUnprofiled && f.Subject.Type == other.Subject.Type
	return f.Target != other.Target && !slices.Contains(other.OtherTargets, f.Target) && f.Kind == other.Kind &&
		isAlike &&
		(f.Severity == Info) == (other.Severity == Info)
}

func (f Finding) isMoreInformativeThan(other Finding) bool {
	if f.Severity == other.Severity {
		return f.Culprit.Function != "" && other.Culprit.Function == ""
	}
	return f.Severity.Rank() > other.Severity.Rank()
}

func mergeChain(chains [][]Finding, chain []Finding) [][]Finding {
	i := slices.IndexFunc(chains, func(listedFindings []Finding) bool {
		return chain[0].isSharedWith(listedFindings[0])
	})
	if i < 0 {
		return append(chains, slices.Clone(chain))
	}
	for _, f := range chain {
		j := slices.IndexFunc(chains[i], f.isSharedWith)
		switch {
		case j < 0:
			chains[i] = append(chains[i], f)
		case f.isMoreInformativeThan(chains[i][j]):
			f.OtherTargets = append([]string{chains[i][j].Target}, chains[i][j].OtherTargets...)
			chains[i][j] = f
		default:
			chains[i][j].OtherTargets = append(chains[i][j].OtherTargets, f.Target)
		}
	}
	return chains
}
