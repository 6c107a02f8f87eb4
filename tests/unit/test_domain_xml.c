/* Saved machines need these very devices: read the top of domain_xml.c before changing a file. */
#include "daemon/vm/domain_xml.h"
#include "tests/unit/support/harness.h"

static DomainPlan plan_for(const Machine *machine)
{
    return (DomainPlan){ .name = "cairn-test",
                         .machine = machine,
                         .directory = "/run/vm",
                         .kernel = "/run/kernel",
                         .initrd = "/run/initrd",
                         .ram_helper = "/lib/cairn-ram.so" };
}

static const Machine emulated = { { 1, 256, 2 }, "pc-i440fx-7.2", "tcg", "qemu64" };

static void assert_xml(const DomainPlan *plan, const char *name)
{
    g_autofree char *expected = NULL;
    g_autofree char *actual = domain_xml(plan);
    copy_expected(name, name);
    MUST(g_file_get_contents(name, &expected, NULL, &no_error));
    g_assert_cmpstr(actual, ==, expected);
}

static void an_emulated_machine_without_root(void)
{
    DomainPlan plan = plan_for(&emulated);
    assert_xml(&plan, "emulated.xml");
}

static void a_kvm_machine_with_a_user_of_its_own(void)
{
    Machine machine = { { 4, 8192, 50 }, "pc-i440fx-7.2", "kvm", HOST_CPU_PREFIX "a00f11" };
    DomainPlan plan = plan_for(&machine);
    plan.exact_tracking = true;
    plan.uid = 70001;
    plan.gid = 104;
    assert_xml(&plan, "kvm.xml");
}

static void a_machine_with_a_network_card(void)
{
    Machine machine = emulated;
    machine.size.nics = 1;
    DomainPlan plan = plan_for(&machine);
    plan.directory = "/run/a,b";
    assert_xml(&plan, "networked.xml");
}

static void the_version_of_a_description_says_whether_there_is_a_card(void)
{
    for (int version = 1; version <= 3; version++) {
        g_autofree char *text = g_strdup_printf("version=%d&vcpus=1&ram_mb=256&disk_gb=2&type=pc"
                                                "&accelerator=tcg&cpu=qemu64&boot=b&responsive=1",
                                                version);
        Machine machine;
        g_assert_cmpint(machine_parse(text, &machine, NULL, NULL), ==, version < 3);
        if (version == 3)
            return;
        g_autofree char *again = machine_describe(&machine, true);
        g_assert_cmpint(machine.size.nics, ==, version == 2);
        g_assert_cmpstr(again, ==, text);
    }
}

static void markup_in_a_path_stays_text(void)
{
    DomainPlan plan = plan_for(&emulated);
    plan.directory = plan.kernel = "/a\"<b>&%s";
    g_autofree char *xml = domain_xml(&plan);
    g_assert_nonnull(strstr(xml, "<kernel>/a&quot;&lt;b&gt;&amp;%s</kernel>"));
    g_assert_nonnull(strstr(xml, "socket=\"/a&quot;&lt;b&gt;&amp;%s/nbd\""));
}

RUN_TESTS(TEST(an_emulated_machine_without_root), TEST(a_kvm_machine_with_a_user_of_its_own),
          TEST(a_machine_with_a_network_card),
          TEST(the_version_of_a_description_says_whether_there_is_a_card),
          TEST(markup_in_a_path_stays_text))
