package api

import (
	"context"
	"slices"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/store"
)

// importErrorHandlers implements the routes for import errors.
type importErrorHandlers struct{ *API }

func (a importErrorHandlers) addImportErrorRoutes() {
	a.addFilteredRoute(newRoute("GET", "/importErrors", "get_import_errors", auth.Read), a.listImportErrors,
		matchPatterns("filename", "name"), matchOne("filename", "name", textValue), matchBundleName("name"))
	a.addJSONRoute(newRoute("GET", "/importErrors/{import_error_id}", "get_import_error", auth.Read), func(ctx context.Context, in *struct {
		ID int64 `path:"import_error_id" minimum:"1"`
	}) (importErrorResponse, error) {
		listing, err := a.svc.Dags().ListImportErrors(ctx, store.ImportErrorFilter{ID: in.ID})
		importError, err := getSingleItem(listing, err, "import error", in.ID)
		return describeImportError(importError), err
	})
}

type importErrorResponse struct {
	ID        int64      `json:"import_error_id"`
	Timestamp time.Time  `json:"timestamp"`
	File      string     `json:"filename"`
	Bundle    string     `json:"bundle_name"`
	Report    string     `json:"stack_trace" doc:"The compiler's report."`
	FileToken string     `json:"file_token"`
	Source    alwaysNull `json:"source_reference"`
}

type importErrorCollectionResponse struct {
	Errors []importErrorResponse `json:"import_errors"`
	Total
}

func describeImportError(e store.ImportError) importErrorResponse {
	return importErrorResponse{e.ID, e.At, e.File, bundleName, e.Report, deriveUUID(e.File), nil}
}

func (a importErrorHandlers) listImportErrors(ctx context.Context, in *Listing, conditions store.Conditions) (importErrorCollectionResponse, error) {
	type importError = store.ImportError
	listing, err := a.svc.Dags().ListImportErrors(ctx, store.ImportErrorFilter{})
	if err != nil {
		return importErrorCollectionResponse{}, err
	}
	getFile := func(e importError) string { return e.File }
	byID := compareBy(func(e importError) int64 { return e.ID })
	slices.SortFunc(listing.Items, byID)
	page, total, err := sortAndPaginate(filterByName(listing.Items, conditions, getFile), *in, comparisons[importError]{
		"id": byID, "import_error_id": byID, "filename": compareBy(getFile), "timestamp": compareBy(func(e importError) int64 { return e.At.UnixMicro() }),
	})
	return importErrorCollectionResponse{mapSlice(page, describeImportError), total}, err
}
