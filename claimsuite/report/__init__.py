"""From findings to what people read and keep: the terminal, the plan and the reports."""
