#define LIMIT 1300

typedef struct {
	int heat;
} kiln;

static int *fire(kiln *k);
void (*on_done)(void);

#ifdef __linux__
/* Heats it. */
static int *fire(kiln *k)
{
	return &k->heat;
}
#endif
