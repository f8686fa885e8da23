version: v2
lint:
  # The names in there are gRPC's.
  ignore:
    - grpc
  use:
    - STANDARD
  except:
    # The service is ringside.v1.Query, not QueryService.
    - SERVICE_SUFFIX
