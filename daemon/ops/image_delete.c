#include "daemon/ops/images.h"
#include "daemon/ops/internal.h"

bool image_delete(Service *service, const Caller *caller, const char *name, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&service->image_lock);
    g_autoptr(Image) image = db_image_get(service->db, caller, name, error);
    if (!image)
        return false;
    if (image->kind == IMAGE_DEFAULT)
        return fail(error, ERROR_INVALID_STATE, "the default image cannot be deleted");
    if (!db_image_delete(service->db, caller, image->id, error))
        return false;
    store_note_garbage(service->store);
    return true;
}
