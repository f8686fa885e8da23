version: v2
lint:
  use:
    - STANDARD
  except:
    # The service is ringside.v1.Query, not QueryService.
    - SERVICE_SUFFIX
