package api

import "github.com/danielgtaylor/huma/v2"

// The types of the body fields for which dagc accepts only Airflow's default, since clients send that unasked.
type (
	onlyNull  struct{}
	onlyFalse bool
	onlyTrue  bool
)

func (onlyNull) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Description: "Only null.", Not: &huma.Schema{}}
}

func (onlyFalse) Schema(huma.Registry) *huma.Schema { return newFixedBooleanSchema(false) }
func (onlyTrue) Schema(huma.Registry) *huma.Schema  { return newFixedBooleanSchema(true) }

func newFixedBooleanSchema(value bool) *huma.Schema {
	return &huma.Schema{Type: huma.TypeBoolean, Not: &huma.Schema{Enum: []any{!value}}}
}

// Region identifies an iteration of one of Airflow's loops. dagc has one task instance for all iterations.
type Region struct {
	RegionID    onlyNull `json:"region_id,omitzero"`
	RegionIndex onlyNull `json:"region_index,omitzero"`
}
