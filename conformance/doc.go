// Package conformance owns the tests that judge the product against real models and the reference
// implementations. They are skipped unless PIPELINE_CORPUS or PIPELINE_ORACLES names what they
// need; docs/conformance.md says how to run and extend them.
package conformance
