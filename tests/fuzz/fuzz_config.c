/* The input is a config file. */
#include <assert.h>
#include <string.h>

#include "cli/config.h"
#include "cli/option_table.h"
#include "cli/options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct options options = {0};
    presets_init(&options.presets);
    struct config config = {.presets = &options.presets, .arena = &options.arena};
    struct strbuf text = {0};
    strbuf_append(&text, data, size);

    struct error error = {0};
    bool ok = config_parse(&config, "FILE", &text, &error);
    VEC_FOREACH (setting, &config.settings)
        ok = ok && option_apply(&options, setting, &error);
    assert(ok || (error.kind == ERROR_USAGE && strncmp(error.message, "FILE", 4) == 0));
    assert(!options.command && !options.output_path && !options.record_path &&
           !options.folded_path && !options.prometheus_path && !options.control_path &&
           !options.debuginfod);

    strbuf_free(&text);
    vec_free(&config.settings);
    options_free(&options);
    return 0;
}
