package service

import (
	"dagc/runtime/logs"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// Storage returns the store and the logs, for an executor that writes to them directly.
func (s *Service) Storage() (*store.Store, logs.Store) { return s.store, s.logs }

// Scheduler returns the dispatcher of this process's scheduler, or nil while it is not scheduling.
func (s *Service) Scheduler() request.Dispatcher { return s.router.InProcess() }
