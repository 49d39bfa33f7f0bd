#include "os/signals.h"
#include "process/worker.h"

int main(G_GNUC_UNUSED int argc, char **argv)
{
    struct process_options options = process_defaults;
    const struct cli_group groups[] = {{process_option_table, &options}, {0}};
    g_autoptr(GError) error = NULL;
    g_auto(cli_t) cli = {0};
    int status;

    if (!cli_parse(&cli, &process_tool, groups, argv, &status))
        return status;
    signals_init();
    if (process_options_check(&options, &cli, &error))
        status = worker_run(&options, &cli, argv);
    else
        status = cli_fail(&cli, error);
    process_options_clear(&options);
    return status;
}
