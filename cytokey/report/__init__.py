"""One self-contained HTML page that shows a result."""

from cytokey.report.page import require_report_path, write_report

__all__ = ["require_report_path", "write_report"]
