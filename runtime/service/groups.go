package service

// DagQueries groups the queries on served dags, their versions and their import errors.
type DagQueries struct{ svc *Service }

// Dags returns the queries on served dags, their versions and their import errors.
func (s *Service) Dags() DagQueries { return DagQueries{s} }

// InstanceQueries groups the queries on task instances, their tries, outputs and approvals.
type InstanceQueries struct{ svc *Service }

// Instances returns the queries on task instances, their tries, outputs and approvals.
func (s *Service) Instances() InstanceQueries { return InstanceQueries{s} }

// AssetQueries groups the queries on assets, their lineage and their events.
type AssetQueries struct{ svc *Service }

// Assets returns the queries on assets, their lineage and their events.
func (s *Service) Assets() AssetQueries { return AssetQueries{s} }

// LogQueries groups the queries on task logs.
type LogQueries struct{ svc *Service }

// Logs returns the queries on task logs.
func (s *Service) Logs() LogQueries { return LogQueries{s} }

// Database groups the maintenance operations of the database.
type Database struct{ svc *Service }

// Database returns the maintenance operations of the database.
func (s *Service) Database() Database { return Database{s} }
