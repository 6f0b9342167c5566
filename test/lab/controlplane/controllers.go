package controlplane

// StopControllers kills the controller manager for good. Objects then stay as they are written, so
// thousands of them cost little.
func (c *ControlPlane) StopControllers() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.controllers.Kill()
}
