// libopapi_math. libopapi_nn calls it, and leaves linking it to its users.
void MakeContiguous() {}
