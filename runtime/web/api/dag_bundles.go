package api

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/store"
)

// dagBundleHandlers serves the dag directory as Airflow's only dag bundle.
type dagBundleHandlers struct{ *API }

// BundlePath names a dag bundle.
type BundlePath struct {
	Name string `path:"bundle_name"`
}

func (a dagBundleHandlers) addDagBundleRoutes() {
	a.addJSONRoute(newRoute("GET", "/dagBundles", "get_dag_bundles", auth.Read), a.listBundles)
	a.addJSONRoute(newRoute("GET", "/dagBundles/{bundle_name}", "get_dag_bundle", auth.Read), a.getBundle)
	a.addJSONRoute(newRoute("GET", "/dagBundles/{bundle_name}/files", "get_dag_bundle_files", auth.Read), func(ctx context.Context, in *struct {
		BundlePath
		Paging
	}) (bundleFileCollectionResponse, error) {
		files, err := a.listFiles(ctx, in.Name)
		return bundleFileCollectionResponse{paginate(files, in.Paging), Total{len(files)}}, err
	})
}

type bundleResponse struct {
	Name         string     `json:"name"`
	IsActive     bool       `json:"active"`
	Version      *string    `json:"version" doc:"The commit, or else the hash, of the live deployment."`
	Refreshed    *time.Time `json:"last_refreshed" doc:"When a file last changed."`
	URL          alwaysNull `json:"bundle_url"`
	Team         alwaysNull `json:"team_name"`
	ImportErrors int        `json:"import_error_count"`
	Dags         int        `json:"dag_count"`
}

type bundleCollectionResponse struct {
	Bundles []bundleResponse `json:"dag_bundles"`
	Total
}

type bundleFileResponse struct {
	Path          string     `json:"relative_fileloc"`
	Dags          int        `json:"dag_count"`
	Loaded        time.Time  `json:"last_parsed_time"`
	ParseDuration alwaysNull `json:"last_parse_duration"`
	ImportErrors  int        `json:"import_error_count"`
}

type bundleFileCollectionResponse struct {
	Files []bundleFileResponse `json:"dag_bundle_files"`
	Total
}

// listFiles returns the files that have a dag or an import error, by path.
func (a dagBundleHandlers) listFiles(ctx context.Context, name string) ([]bundleFileResponse, error) {
	if name != bundleName {
		return nil, newProblem(http.StatusNotFound, "there is no dag bundle `%s`; the only one is `%s`", name, bundleName)
	}
	dagFiles, dagsErr := a.svc.Dags().CountDagsByFile(ctx)
	importErrors, err := a.svc.Dags().ListImportErrors(ctx, store.ImportErrorFilter{})
	files := map[string]*bundleFileResponse{}
	addFile := func(path string, loaded time.Time) *bundleFileResponse {
		files[path] = cmp.Or(files[path], &bundleFileResponse{Path: path})
		if loaded.After(files[path].Loaded) {
			files[path].Loaded = loaded
		}
		return files[path]
	}
	for _, file := range dagFiles {
		addFile(file.Path, file.Loaded).Dags = file.DagCount
	}
	for _, importError := range importErrors.Items {
		addFile(importError.File, importError.At).ImportErrors++
	}
	return mapSlice(slices.Sorted(maps.Keys(files)), func(path string) bundleFileResponse { return *files[path] }), cmp.Or(dagsErr, err)
}

func (a dagBundleHandlers) getBundle(ctx context.Context, in *BundlePath) (bundleResponse, error) {
	bundle := bundleResponse{Name: bundleName, IsActive: true}
	files, err := a.listFiles(ctx, in.Name)
	for _, file := range files {
		bundle.Dags += file.Dags
		bundle.ImportErrors += file.ImportErrors
		if bundle.Refreshed == nil || file.Loaded.After(*bundle.Refreshed) {
			bundle.Refreshed = &file.Loaded
		}
	}
	if err != nil || !auth.ActorFromContext(ctx).IsAllowed(auth.ReadServer) {
		return bundle, err
	}
	deployments, err := a.svc.Dags().ListDeployments(ctx, store.Page{Limit: 1})
	if len(deployments.Items) > 0 {
		bundle.Version = new(cmp.Or(deployments.Items[0].Commit, deployments.Items[0].Bundle))
	}
	return bundle, err
}

func (a dagBundleHandlers) listBundles(ctx context.Context, in *struct {
	Paging
	OrderBy []string `query:"order_by,explode" enum:"name,-name,version,-version,last_refreshed,-last_refreshed,active,-active" doc:"There is one bundle."`
}) (bundleCollectionResponse, error) {
	bundle, err := a.getBundle(ctx, &BundlePath{bundleName})
	return bundleCollectionResponse{paginate([]bundleResponse{bundle}, in.Paging), Total{1}}, err
}
