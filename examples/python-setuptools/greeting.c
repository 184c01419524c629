#include <Python.h>

static PyObject *greet(PyObject *module, PyObject *name) { return PyUnicode_FromFormat("Hello, %S!", name); }

static PyMethodDef methods[] = {{"greet", greet, METH_O, NULL}, {NULL}};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_greeting", NULL, -1, methods};

PyMODINIT_FUNC PyInit__greeting(void) { return PyModule_Create(&definition); }
