#include <parzen/engines.inl>
