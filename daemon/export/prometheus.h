// Prometheus' text format, version 0.0.4.
#pragma once

#include "daemon/export/http_server.h"
#include "daemon/export/metric.h"

namespace ringside::exporting {

// Answers GET /metrics.
HttpResponse AnswerScrape(const HttpRequest& request, const Gather& gather);

}  // namespace ringside::exporting
