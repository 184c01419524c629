#include <node_api.h>

NAPI_MODULE_INIT() {
  napi_value greeting;
  napi_create_string_utf8(env, "Hello", NAPI_AUTO_LENGTH, &greeting);
  return greeting;
}
